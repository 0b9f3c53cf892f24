"""How far each operator may differ on a build that dspsim cannot model."""

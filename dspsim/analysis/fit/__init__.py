"""`dspsim fit`: the flash, the RAM and the arithmetic that a method needs."""

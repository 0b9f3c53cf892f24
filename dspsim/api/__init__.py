"""What the public names load and run. Private: they are imported from `dspsim`."""

"""The `shoalsim` command. Commands import the science only when they run, so help is instant."""

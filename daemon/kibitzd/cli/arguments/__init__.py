"""Each command's flags, in a module named like the one in `commands/` that runs it.

Every start imports all of these, so they must import nothing heavy.

A flag whose `dest` is a field of `Settings` overrides that setting. Give it no `default` and no
`type`: `Settings` has both, and a default here would hide the environment and the config file.
"""

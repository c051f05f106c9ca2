"""One module for each command, with a function `command`.

They import what they need inside that function, so that `ungrid --help` loads no numeric library.
"""

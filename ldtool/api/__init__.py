"""ldtool as a library. There is a module for each job, so that a program imports only what it uses.

`link.link`, `convert.convert` and `convert.merge`, `boot.boot` and `boot.Session`, `check.check`, `maps.read_map` and
`maps.render_map`, and `banks.script`. Each raises `ldtool.diagnostics.LdtoolError` for bad input.
"""

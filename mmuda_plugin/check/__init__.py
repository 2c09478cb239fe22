"""``mmuda check``: read a config's data, list its problems, and draw the domain gap."""

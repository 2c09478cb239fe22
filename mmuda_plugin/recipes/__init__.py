"""``mmuda run``: train a config after the earlier stages that it names."""

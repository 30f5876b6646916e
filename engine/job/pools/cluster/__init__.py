"""A run on Ray: the driver keeps the accounts, and each actor holds the hardware that a plain run would."""

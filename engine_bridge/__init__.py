"""The engine protocol, its record types, and the engines that stand behind it."""

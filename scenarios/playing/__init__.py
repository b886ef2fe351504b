"""From a scenario and a request to episodes: attempts, their segments and branches, and what can go wrong."""

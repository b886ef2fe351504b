"""The evaluation page that every model shares."""

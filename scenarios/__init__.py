"""The authoring API, and one short file for each built-in scenario."""

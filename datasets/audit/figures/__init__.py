"""The figures of `report.json`, from the merged counts."""

"""The art pack: its format (`sheets`), the default one (`pack`, `generate`), and users' own (`folder`, `flare`)."""

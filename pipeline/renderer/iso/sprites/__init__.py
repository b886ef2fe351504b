"""The learned sprite renderer: it learns an art pack from frames and their prefixes, and the compositor draws it."""

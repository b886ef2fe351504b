"""What commands share on the way in and out: options, results, progress and summaries."""

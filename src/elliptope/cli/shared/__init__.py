"""The options, inputs, summaries and figures that several commands share."""

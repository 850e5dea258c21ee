"""Files exchanged with other tools: data sets and revealed labels going out, and predictions coming in."""

"""The participant level: from one person's images to their connectomes in OUTPUT."""

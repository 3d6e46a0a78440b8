"""The group level: from connectomes and phenotypes to an analysis in OUTPUT."""

"""Domain adaptation: networks trained on a labelled source, combined for a target without labels."""

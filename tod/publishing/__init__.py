"""From a run to a folder or a Hub repository that is fit to share."""

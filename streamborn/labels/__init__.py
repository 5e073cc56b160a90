"""Labels that come apart from their documents: joining, correcting, forgetting and exporting."""

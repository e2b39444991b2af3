"""What every stage of one command shares: the cache folder, the stream of events and the request to stop."""

"""What Nearkin does for a user, whether a route, a command or the library asks."""

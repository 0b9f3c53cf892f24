"""All that differs between cores, releases and builds. Private."""

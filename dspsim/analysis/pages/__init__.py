"""What the HTML pages of all reports share: the frame and the charts."""

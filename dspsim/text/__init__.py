"""Plain-text layout and wording that all reports share. Private."""

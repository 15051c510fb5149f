"""The review page: one HTML file that opens from disk. `page.js` implements its behavior."""

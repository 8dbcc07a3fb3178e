"""The sequential tests, and the alerts that they raise."""

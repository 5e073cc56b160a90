"""What the estimators on torch share: the queue, the upload, and tables on the device."""

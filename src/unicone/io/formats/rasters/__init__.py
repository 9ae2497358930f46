"""Images whose header says what they are: ENVI, TIFF and JPEG 2000."""

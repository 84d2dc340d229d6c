# Boxes from the labels, for diagnosis. The model has no tracker, so it cannot predict on new video.
name: labels

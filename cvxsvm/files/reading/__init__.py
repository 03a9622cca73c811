"""From a table or a LIBSVM file to a labelled data set. `dataset.read` is the way in."""

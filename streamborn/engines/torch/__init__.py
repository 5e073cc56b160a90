"""The Born Layer and the sphere, which learn in mini-batch steps on a GPU or a CPU."""

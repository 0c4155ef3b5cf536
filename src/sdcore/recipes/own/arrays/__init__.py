"""`--read-as arrays`: npy, npz and HDF5 files whose first axis counts the rows."""

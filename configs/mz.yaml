# Local color contrast (Ma and Zhang 2003)
version: 2
method: mz
implementation: classic.local_contrast

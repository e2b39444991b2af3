name: tf
channels:
  - conda-forge
dependencies:
  - bzip2=1.0.8
  - conda-forge::numpy=1.23.5
  - python=3.10
  - pip:
      - six==1.16.0
      - tensorflow==2.10.1
prefix: C:\envs\tf

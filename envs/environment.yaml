# conda env create --file envs/environment.yaml
# conda gives Python; every package comes from the same pins as `make` uses.
name: cohortatlas
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - ..

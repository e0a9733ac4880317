# From this folder: conda env create -f environment.yml && conda activate unitylab && unitylab lab
name: unitylab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.10
  - anywidget>=0.9.13
  - cloudpickle>=2.2
  - filelock>=3.12
  - grpcio>=1.54
  - ipywidgets>=7.7
  - jupyterlab>=4.0
  - matplotlib-base>=3.7
  - numba>=0.59
  - numpy>=1.24
  - onnx>=1.15
  - onnxruntime>=1.17
  - pillow>=10.0
  - protobuf>=4.22
  - pydantic>=2.5
  - pytorch>=2.4
  - pyyaml>=6.0
  - tqdm>=4.64
  - pip
  - pip:
      - --editable .

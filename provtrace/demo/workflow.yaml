workflow: lattice-qcd
description: From physical parameters to measured correlators.
steps:
  generation:
    role: simulation expert
    inputs: qcd:Parameters
    outputs: qcd:Configuration
    parameters: beta
  curation:
    role: data steward
    inputs: qcd:Configuration
    outputs: qcd:Metadata
  measurement:
    role: measurement expert
    inputs: [qcd:Configuration, qcd:Metadata, qcd:MeasurementParameters]
    outputs: qcd:Correlator

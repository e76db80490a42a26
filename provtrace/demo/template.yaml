template: pion-correlators
refines: lattice-qcd
description: Pion correlators on openQCD ensembles.
steps:
  generate:
    refines: generation
    type: qcd:Generation
    code: openQCD
    role: simulation expert
    inputs: [qcd:Parameters, qcd:Configuration]
    optional: qcd:Configuration   # the first of an ensemble continues from none
    outputs: qcd:Configuration
    parameters: [beta, tau]
  extract:
    refines: curation
    type: qcd:Extraction
    inputs: qcd:Configuration
    outputs: qcd:Metadata
  verify:
    refines: curation
    type: qcd:Verification
    role: data steward
    inputs: qcd:Metadata
    outputs: qcd:Certificate
  prepare:
    refines: measurement
    service: xml-generator
    inputs: [qcd:MeasurementParameters, qcd:Certificate]
    outputs: qcd:XmlInput
    parameters: [kappa, sources]
  measure:
    refines: measurement
    type: qcd:Measurement
    role: measurement expert
    inputs: [qcd:Configuration, qcd:XmlInput]
    outputs: qcd:Correlator

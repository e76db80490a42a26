# Measurements in HDF5 that say in their root attributes which program wrote them.

- files: '(?P<name>[^/]+\.(h5|hdf5))'
  service: '{program}'
  type: qcd:Measurement
  id: '{name}'
  read: hdf5
  keep: parameters
  code: '{program}'
  version: '{version}'
  person: '{user}'
  end: '{date}'
  inputs: [{path: '{configuration}', type: 'qcd:Configuration'}]
  outputs: [{path: '{name}', type: 'qcd:Correlator'}]

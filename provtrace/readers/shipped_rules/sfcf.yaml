# sfcf's correlators in the compact format, whose header says how they were made.

- files: '(?P<name>[^/]+_r\d+_n\d+)'
  service: sfcf
  type: qcd:Measurement
  id: '{name}'
  outputs: [{path: '{name}', type: 'qcd:Correlator'}]
  lines:
    - {match: '^\[run\]', starts_run: true}
    - {match: '^version\s+(?P<version>\S+)', code: sfcf, version: '{version}'}
    - {match: '^date\s+(?P<date>.*\S)', start: '{date}'}
    - {match: '^host\s+(?P<host>\S+)', attributes: {host: '{host}'}}
    - {match: '^user\s+(?P<user>\S+)', person: '{user}'}
    - {match: '^(gauge_name\s+(?P<gauge>\S+)|param_name\s+(?P<parameters>\S+))'}
    - match: '^gauge_md5\s+(?P<md5>\w+)'
      inputs: [{id: 'urn:md5:{md5}', name: '{gauge}', type: 'qcd:Configuration', checksum: 'md5:{md5}'}]
    - match: '^param_md5\s+(?P<md5>\w+)'
      inputs: [{path: '{parameters}', type: 'qcd:MeasurementParameters', checksum: 'md5:{md5}', has_parameters: true}]

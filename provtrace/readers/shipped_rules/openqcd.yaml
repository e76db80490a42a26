# openQCD. Its logs name no time, person or input file, so the first two stay unknown, and an input
# file counts only if it is named after the run and agrees with the log.

- files: 'log/(?P<run>[^/.]+)\.log'
  service: openqcd
  type: qcd:Generation
  id: '{run}'
  lines:
    - match: '^New run'
      starts_run: true
      inputs:
        - {path: 'input/{run}.in', type: 'qcd:Parameters', guessed: true, has_parameters: true}
        - {path: '{run}.in', type: 'qcd:Parameters', guessed: true, has_parameters: true}
    - match: '^Continuation run'
      starts_run: true
      inputs:
        - {path: 'input/{run}.continue.in', type: 'qcd:Parameters', guessed: true, has_parameters: true}
    - match: 'start from configuration (?P<first>\S+)'
      inputs: [{path: 'cnfg/{first}', type: 'qcd:Configuration'}]
    - &version {match: '^Program version (?P<code>\w+)-(?P<version>\S+)', code: '{code}', version: '{version}'}
    - {match: '^(?P<lattice>\d+x\d+x\d+x\d+) lattice', parameters: {lattice: '{lattice}'}}
    - {match: '^beta = (?P<beta>\S+)', parameters: {beta: '{beta}'}}
    - {match: '^tau = (?P<tau>\S+)', parameters: {tau: '{tau}'}}
    - {match: 'seed = (?P<seed>\d+)', parameters: {seed: '{seed}'}}
    - {match: '\bntr = (?P<ntr>\d+)', parameters: {ntr: '{ntr}'}}
    # One that is stored in blocks or on the nodes' disks has the same path, by which other logs name it.
    - match: '^Configuration no (?P<n>\d+) (exported|block-exported|locally stored|saved)'
      outputs: [{path: 'cnfg/{run}n{n}', type: 'qcd:Configuration', chained: true}]

- files: 'log/(?P<run>[^/.]+)\.(?P<program>x?ms\d)\.log'
  service: openqcd
  type: qcd:Measurement
  id: '{run}.{program}'
  inputs:
    - {path: 'input/{run}.{program}.in', type: 'qcd:MeasurementParameters', guessed: true, has_parameters: true}
  outputs: [{path: 'dat/{run}.{program}.dat', type: 'qcd:Observables'}]
  lines:
    - *version
    - {match: '^eps = (?P<eps>\S+)', parameters: {eps: '{eps}'}}
    - {match: '^nstep = (?P<nstep>\d+)', parameters: {nstep: '{nstep}'}}
    - match: '^Configuration no (?P<n>\d+) fully processed'
      inputs: [{path: 'cnfg/{run}n{n}', type: 'qcd:Configuration'}]

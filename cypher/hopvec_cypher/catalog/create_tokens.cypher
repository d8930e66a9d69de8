// Create every label, type and property name that the trigger or a job made by hand uses. They run
// as the application's user, whose role may not be allowed to create names.
CALL db.createLabel('HopvecJob')
CALL db.createRelationshipType('HOPVEC_RETAINS')
UNWIND ['embedding', 'at', 'kind', 'state', 'until', 'nodes', 'changed', 'withNeighbors', 'sources',
  'targets', 'sourceKeys', 'targetKeys', 'formerIds', 'formerKeys', 'causes', '_hopvec_lock'] AS name
CALL db.createProperty(name)

// Drop an index, if it exists.
// Template: `index`.
// Returns: nothing.
DROP INDEX {{ index }} IF EXISTS

// Package postgres looks rows up in PostgreSQL tables. It needs PostgreSQL 15 or later.
//
// Sinks and external state need no code: the spec binds each to a URL, as it does a look-up.
//
//	postgres://user@host/database?table=schema.name
//
// The table is the user's to create. Each field of the row's struct is a column, named by its db tag,
// its json tag or its name in snake_case, and a nil pointer is NULL. docs/postgres.md lists the types.
package postgres

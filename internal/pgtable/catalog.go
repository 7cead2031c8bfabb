package pgtable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A relation is what the server's catalog says of a table.
type relation struct {
	schema, name string
	columns      []column
	// hasPositions says that Weir's own table is in its schema.
	hasPositions bool
	// database tells its database from those of all running servers, and parts has the OIDs of it and its partitions.
	database string
	parts    []int64
	// isDurable says that each of those is a logged table, and isFiltered that row-level security applies to the user.
	isDurable, isFiltered bool
}

// A column has the type that lies under its domains, if it has any.
type column struct {
	Name string
	// Declared is the type as its owner wrote it.
	Declared             string
	TypeSchema, TypeName string
	Modifier             int
	// Labels is nil unless the type is an enum.
	Labels []string

	IsNotNull, HasDefault, IsGenerated bool
	IsKey, IsDeferrable                bool
	// IsLoose says that different texts can be equal in it.
	IsLoose bool
	// Indexes names the B-trees that hold its values.
	Indexes []string
}

const describeColumns = `
WITH RECURSIVE c AS (
	SELECT attnum, atttypid AS type, atttypmod AS modifier, attnotnull AS not_null, atthasdef OR attidentity <> '' AS has_default
	FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
	UNION ALL
	SELECT attnum, typbasetype, greatest(modifier, typtypmod), not_null OR typnotnull, has_default OR typdefault IS NOT NULL
	FROM c JOIN pg_type ON oid = type AND typtype = 'd'
)
SELECT attname, format_type(atttypid, atttypmod), nspname, typname, modifier,
	(SELECT array_agg(enumlabel::text) FROM pg_enum WHERE enumtypid = type),
	not_null, has_default, attgenerated <> '' OR attidentity = 'a',
	k.oid IS NOT NULL, condeferrable IS TRUE, collisdeterministic IS FALSE OR typname = 'citext',
	ARRAY(SELECT relname::text FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am m ON m.oid = relam
		WHERE indrelid = attrelid AND amname = 'btree' AND c.attnum = ANY (indkey))
FROM c
JOIN pg_attribute a ON attrelid = to_regclass($1) AND a.attnum = c.attnum
JOIN pg_type t ON t.oid = type AND typtype <> 'd'
JOIN pg_namespace n ON n.oid = typnamespace
LEFT JOIN pg_collation l ON l.oid = attcollation
LEFT JOIN pg_constraint k ON conrelid = attrelid AND contype = 'p' AND c.attnum = ANY (conkey)
ORDER BY c.attnum`

const describeTable = `
SELECT nspname, c.relname, current_setting('server_encoding'), to_regclass(format('%I.%I', nspname, $2::text)) IS NOT NULL,
	extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database(), parts, durable, row_security_active(c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (
	SELECT array_agg(p.oid::bigint) AS parts, bool_and(p.relkind = 'p' OR p.relkind = 'r' AND p.relpersistence = 'p') AS durable
	FROM pg_class p WHERE p.oid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid))
) AS tree
WHERE c.oid = to_regclass($1)`

func (d *database) describe(ctx context.Context) (*relation, error) {
	var r relation
	var encoding string
	err := d.use(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		name := d.table.Sanitize()
		rows, _ := conn.Query(ctx, describeColumns, name) // the rows keep the error
		if r.columns, err = pgx.CollectRows(rows, pgx.RowToStructByPos[column]); err != nil || len(r.columns) == 0 {
			return err
		}
		return conn.QueryRow(ctx, describeTable, name, positionsTable).Scan(&r.schema, &r.name, &encoding, &r.hasPositions,
			&r.database, &r.parts, &r.isDurable, &r.isFiltered)
	})
	switch {
	case err != nil:
		return nil, err
	case len(r.columns) == 0:
		return nil, errors.New("there is no such table: create it, or give its name with its schema and in its exact case")
	case encoding != "UTF8":
		return nil, fmt.Errorf("the database's encoding is %s, which cannot hold all text: use one with UTF8", encoding)
	}
	return &r, nil
}

func (r *relation) quoted() string    { return pgx.Identifier{r.schema, r.name}.Sanitize() }
func (r *relation) positions() string { return pgx.Identifier{r.schema, positionsTable}.Sanitize() }

func (r *relation) column(name string) *column {
	if i := slices.IndexFunc(r.columns, func(c column) bool { return c.Name == name }); i >= 0 {
		return &r.columns[i]
	}
	return nil
}

// key returns the columns of the primary key.
func (r *relation) key() []column {
	return slices.DeleteFunc(slices.Clone(r.columns), func(c column) bool { return !c.IsKey })
}

func (c *column) quoted() string { return pgx.Identifier{c.Name}.Sanitize() }

// cast names the type with no modifier, since a cast to varchar(n) would cut a value short in silence.
func (c *column) cast() string { return "::" + pgx.Identifier{c.TypeSchema, c.TypeName}.Sanitize() }

func namesOf(columns []column) string {
	return joined(columns, ", ", func(_ int, c column) string { return c.quoted() })
}

func joined[T any](items []T, separator string, text func(int, T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(i, item)
	}
	return strings.Join(texts, separator)
}

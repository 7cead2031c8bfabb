package pgtable

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	modeAppend = "append"
	modeUpsert = "upsert"

	defaultTimeout        = 30 * time.Second
	defaultConnectTimeout = 10 * time.Second
)

// An address is what a URL says.
type address struct {
	pool *pgxpool.Config
	// table is a name, perhaps after a schema's.
	table   pgx.Identifier
	mode    string
	timeout time.Duration
	// addsOnRerun lets a new state add to the rows of an earlier one.
	addsOnRerun bool
	// assumesTLS says that a verified connection is required only because nothing says otherwise.
	assumesTLS bool
}

// String shows no login, and no parameter but the table.
func (a address) String() string {
	c := a.pool.ConnConfig
	return fmt.Sprintf("postgres://%s/%s?table=%s", net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), c.Database, strings.Join(a.table, "."))
}

// CheckURL finds what is wrong with a URL, and does not connect.
func CheckURL(url string) error {
	_, err := parseAddress(url)
	return err
}

// parseAddress gives errors that hold no password.
func parseAddress(url string) (a address, err error) {
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return a, errors.New("write the URL as postgres://USER@HOST/DATABASE?table=NAME")
	}
	// Part of such a password would pass for the host or the database, which messages show.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?") {
		return a, errors.New("the URL can be read in two ways: write @, / and ? in a user, password or parameter as %40, %2F and %3F")
	}
	if a.pool, err = pgxpool.ParseConfig(url); err != nil {
		return a, whyUnreadable(url)
	}
	if a.assumesTLS = needsTLS(url, &a.pool.ConnConfig.Config); a.assumesTLS {
		if a.pool, err = pgxpool.ParseConfig(withVerifiedTLS(url)); err != nil {
			return a, whyUnreadable(withVerifiedTLS(url))
		}
	}
	config := a.pool.ConnConfig
	take := func(name string) string {
		defer delete(config.RuntimeParams, name)
		return config.RuntimeParams[name]
	}
	a.table, a.mode = strings.Split(take("table"), "."), take("mode")
	a.timeout, err = time.ParseDuration(cmp.Or(take("timeout"), defaultTimeout.String()))
	rerun := take("rerun")
	a.addsOnRerun = rerun == "add"
	switch {
	case rerun != "" && !a.addsOnRerun:
		return a, errors.New("the URL's rerun must be add, or be left out")
	case len(a.table) > 2 || slices.Contains(a.table, ""):
		return a, errors.New("the URL must name a table: end it with ?table=NAME or ?table=SCHEMA.NAME")
	case a.mode != "" && a.mode != modeAppend && a.mode != modeUpsert:
		return a, errors.New("the URL's mode must be append or upsert")
	case err != nil || a.timeout <= 0:
		return a, errors.New("the URL's timeout must be a duration above zero, such as 30s")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, defaultConnectTimeout)
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "weir")
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // nothing is prepared, so no session holds anything of ours
	return a, nil
}

var (
	// passwords takes in all that follows a parameter with one, since that may have an & in it.
	passwords = regexp.MustCompile(`(?is)(://).*@|[?&][^=&?]*pass.*`)
	quotedURL = regexp.MustCompile("(?s)^.*`: ")
)

// whyUnreadable asks pgx about the URL without its passwords, which pgx hides only where it can tell them.
func whyUnreadable(url string) error {
	if _, err := pgxpool.ParseConfig(passwords.ReplaceAllString(url, "$1")); err != nil {
		return errors.New("cannot parse the URL: " + quotedURL.ReplaceAllString(err.Error(), ""))
	}
	return errors.New("cannot parse the URL's user, its password or a parameter after that: write %, & and = in them as %25, %26 and %3D")
}

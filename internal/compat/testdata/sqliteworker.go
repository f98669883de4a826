// This worker is built with a release's sqlitefence. It takes a file, a grant, a
// scope, a key and a statement, and prints whether that was applied, or the error.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"

	_ "modernc.org/sqlite"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/sqlitefence"
)

func main() {
	db, err := sql.Open("sqlite", os.Args[1]+"?_pragma=busy_timeout(60000)")
	if err != nil {
		panic(err)
	}
	write := sqlitefence.Write{Grant: fence.Grant(os.Args[2]), Scope: fence.Scope(os.Args[3]), Key: os.Args[4]}
	applied, err := sqlitefence.Do(context.Background(), db, write, func(tx *sql.Tx) error {
		_, err := tx.Exec(os.Args[5])
		return err
	})
	if err != nil {
		fmt.Print(err)
	} else {
		fmt.Print(applied)
	}
}

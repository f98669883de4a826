// Package bench measures the real picket program beside etcd, PostgreSQL and
// Redis. All run as processes on loopback, sync each commit to the same disk, and
// take turns. Its one test shows that every contender does check its token.
//
//	make bench
package bench

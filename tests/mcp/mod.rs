//! MCP, as a client and as a server, against real peers.

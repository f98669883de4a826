--
-- PostgreSQL database dump
--

\restrict qpyt2OIjyy9FPvZe4rw05PMFbbQqmfd9E6VsBVCePSBk3HvRlTySNjKNQ5xCIBX

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: picket_witness; Type: TABLE; Schema: public; Owner: fence
--

CREATE TABLE public.picket_witness (
    name text NOT NULL,
    record text DEFAULT ''::text NOT NULL,
    holder text NOT NULL,
    expires timestamp with time zone NOT NULL
);


ALTER TABLE public.picket_witness OWNER TO fence;

--
-- Data for Name: picket_witness; Type: TABLE DATA; Schema: public; Owner: fence
--

COPY public.picket_witness (name, record, holder, expires) FROM stdin;
default	{"version":1,"serial":48,"ledger":"vp7rcm3s4w657euds43j4pd53a","position":{"epoch":44,"hash":"41c61d5b2d2fcbc28a43023a9428a852213043b128d9cbeb40cd850785358758"},"checkpoint":"picket/vp7rcm3s4w657euds43j4pd53a\\n60\\nq8S6Qwir9AwjzvhJQXgg+2bSW2MgLlqP7gYH6jFXrs4=\\nformat 1\\n\\n— picket/vp7rcm3s4w657euds43j4pd53a tyGkZaw6CkuPSWMdjXO9GYv2gJnShZDtOBeObIbs7zMyWUPu96x1fOGBc3xferLgyqDFfmZq5Kuos5iOTEnWmqz5QQ8=\\n","targets":[{"name":"shop","kind":"kubernetes","prefixes":["drafts/1","drafts/2","drafts/3","drafts/4","drafts/5"]}]}	3QBHIHWZAJKESXAMQPHS764MEO	-infinity
\.


--
-- Name: picket_witness picket_witness_pkey; Type: CONSTRAINT; Schema: public; Owner: fence
--

ALTER TABLE ONLY public.picket_witness
    ADD CONSTRAINT picket_witness_pkey PRIMARY KEY (name);


--
-- PostgreSQL database dump complete
--

\unrestrict qpyt2OIjyy9FPvZe4rw05PMFbbQqmfd9E6VsBVCePSBk3HvRlTySNjKNQ5xCIBX

-- Run these in DuckDB, from a dataset's folder.

-- Which strata are thinnest?
SELECT scenario, stratum, count(*) AS segments, count(*) FILTER (split = 'test') AS in_test
FROM 'segments/*.parquet' GROUP BY ALL ORDER BY segments LIMIT 10;

-- Which segments span a death?
SELECT DISTINCT s.segment_id, s.scenario, e.tick
FROM 'segments/*.parquet' s JOIN 'events/*.parquet' e USING (episode_id)
WHERE e.kind = 'death' AND e.tick BETWEEN s.start_tick AND s.start_tick + s.ticks - 1;

-- What comes of holding a direction? Action t leads to the branch in state t + 1.
SELECT after.branch, count(*) AS steps
FROM 'actions/*.parquet' a JOIN 'entities/*.parquet' after
  ON (after.episode_id, after.entity_id, after.tick) = (a.episode_id, a.entity_id, a.tick + 1)
WHERE a.move != 'none' GROUP BY ALL ORDER BY steps DESC;

-- How many minutes does each split have in each environment?
SELECT split, environment, round(count(*) / 30 / 60, 1) AS minutes
FROM 'world/*.parquet' JOIN 'episodes/*.parquet' USING (episode_id) GROUP BY ALL ORDER BY ALL;

-- For the Lua interpreter: calls, tables, closures, strings, sorting and errors.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
local sum, seed = 0, 1
for _ = 1, 20 * (tonumber(arg[1]) or 1) do
  local rows = {}
  for i = 1, 5000 do
    seed = seed * 48271 % 2147483647
    rows[i] = {id = i, name = "row-" .. seed, tags = {seed % 7, seed % 11}}
  end
  table.sort(rows, function(a, b) return a.name < b.name end)
  local lines = {}
  for i, row in ipairs(rows) do lines[i] = string.format("%d,%s,%d", row.id, row.name, row.tags[1]) end
  sum = sum + #table.concat(lines, "\n"):gsub("row%-%d+", "") + fib(24)
  for _ = 1, 500 do sum = sum + (pcall(error, "no") and 0 or 1) end
end
print(sum)

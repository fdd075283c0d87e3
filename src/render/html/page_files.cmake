# Turns the page's style sheet and scripts into string constants, with the hashes by which its
# Content-Security-Policy allows them:
#   cmake -DSTYLE=FILE -DSCRIPTS=FILE;... -DOUTPUT=FILE -P page_files.cmake

# CMake gives a hash in hexadecimal, and the policy wants base64. Three digits make two letters.
function(policy_hash text result)
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  string(REGEX MATCHALL "..." triples "${hex}00")
  set(letters "")
  foreach(triple IN LISTS triples)
    foreach(shift 6 0)
      math(EXPR index "(0x${triple} >> ${shift}) & 63")
      string(SUBSTRING ${alphabet} ${index} 1 letter)
      string(APPEND letters ${letter})
    endforeach()
  endforeach()
  string(SUBSTRING ${letters} 0 43 letters)
  set(${result} "sha256-${letters}=" PARENT_SCOPE)
endfunction()

file(READ ${STYLE} style)
set(script "")
foreach(file IN LISTS SCRIPTS)
  file(READ ${file} text)
  string(APPEND script "${text}\n")
endforeach()
policy_hash("${style}" style_hash)
policy_hash("${script}" script_hash)
configure_file(${CMAKE_CURRENT_LIST_DIR}/page_files.h.in ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
